from baseline.cli import main

main(prog_name="baseline")
