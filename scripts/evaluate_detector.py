#!/usr/bin/env python3
from baseline.cli.scripts_2018 import evaluate_detector

if __name__ == "__main__":
    evaluate_detector()
