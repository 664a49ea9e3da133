"""Reading, cleaning and splitting GPS fixes into trips."""
