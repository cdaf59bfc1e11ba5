"""Audience measurement: QMUL's benchmark for anonymous video analytics (AVA)."""
