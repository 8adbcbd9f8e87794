"""Finds and names the signals in recordings. Inside, time is in samples and frequency in cycles per sample."""
