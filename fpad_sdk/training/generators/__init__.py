"""Running a `Generator`: its input at the right scale, the check of its output, and sharing it."""
