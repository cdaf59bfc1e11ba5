"""What the two video challenges share: frames, trackers and videos with the tracks drawn in."""
