"""Reports, notebook export and the notebook launcher."""
