"""One module per label format. Each has a function `read`, from a `Source` to its pictures."""
