"""The points that the probes measure, and their results as rows of measurements.csv."""
