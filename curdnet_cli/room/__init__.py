"""What a person can do in the reading room."""
