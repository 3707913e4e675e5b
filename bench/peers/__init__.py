"""What it takes to run the real SkyPilot and dstack, unpatched, with no route out."""
