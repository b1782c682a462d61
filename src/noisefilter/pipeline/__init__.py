"""The one pipeline that every filter runs, on every engine and container."""
