"""The command line. It holds no logic that a Python user would want."""
