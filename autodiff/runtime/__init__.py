"""Sessions, compiled functions and the state that outlives a run."""
