"""Files in, files out: formats, type inference, locations and safe writing."""
