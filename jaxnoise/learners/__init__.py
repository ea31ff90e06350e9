"""What a study trains."""
