"""What every folder uses: faces, boxes, settings, errors, files and devices."""
