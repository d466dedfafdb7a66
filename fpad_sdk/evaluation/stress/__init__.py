"""The stress test, and the changes that it makes to captures."""
