"""From image files to pixels on a device, and sampling those pixels."""
