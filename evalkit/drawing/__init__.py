"""Private: computed tables in, figures out."""
