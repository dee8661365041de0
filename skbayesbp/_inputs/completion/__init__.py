"""A model of the inputs, which gives weighted completions of rows with gaps."""
