"""Files and frames in; traces, scores and labels out."""
