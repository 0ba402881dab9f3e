"""What every package uses: arrays, argument checks, threads and seeds, safe writes."""
