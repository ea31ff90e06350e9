"""What every layer builds on: the shared types, checks on arguments, and compilation."""
