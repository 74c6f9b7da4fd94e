"""Each module is run as a candidate would be: see src/run/call/canary_real.c."""
