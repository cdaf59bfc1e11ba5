"""Multi-object tracking: SeaDronesSee and MOTChallenge."""
