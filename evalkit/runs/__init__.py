"""Running agents, scoring them live, and the store."""
