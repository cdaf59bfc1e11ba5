#!/usr/bin/env python3
from baseline.cli.scripts_2018 import baseline_detector

if __name__ == "__main__":
    baseline_detector()
