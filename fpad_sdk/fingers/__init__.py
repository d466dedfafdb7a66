"""Where the fingers are."""
