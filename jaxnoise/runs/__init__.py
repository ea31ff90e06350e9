"""Running a plan: its workers, its folder and its record."""
