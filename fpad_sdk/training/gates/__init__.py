"""The gates: what each one asks, how it is fitted, and the operating point that they share with the threshold."""
