"""From score files to numbers: match, count, tabulate, plot. Nothing here imports torch."""
