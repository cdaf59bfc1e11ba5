"""The stages: functions of image sets, an experiment, a work folder and an executor."""
