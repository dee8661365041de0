"""Arrays, plain values, interfaces and checks, which every other layer may use."""
