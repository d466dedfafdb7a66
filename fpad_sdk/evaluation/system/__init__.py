"""Errors together with the host's matcher, and over a transaction of several tries."""
