"""The checks of the course's exercises, one module a lesson. Each returns a `Verdict`."""
