"""Time the reading of a large Olink export, and of a large table of visits, each in a fresh process.

Run `python benchmarks/olink.py`. The values are invented. Figures include starting Python and its imports.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.readers import read_cohort

ASSAYS, VISITS_EACH, SAMPLES_IN_BATCH = 5_000, 4, 200


def labels(names: list[str], codes: np.ndarray) -> pa.Array:
    return pa.array(names).take(codes)


def olink_batch(first: int, rng: np.random.Generator) -> pa.Table:
    """The columns of an Explore export, for some samples. Every fiftieth is a control."""
    numbers = range(first, first + SAMPLES_IN_BATCH)
    sample, assay = np.indices((SAMPLES_IN_BATCH, ASSAYS)).reshape(2, -1)
    return pa.table(
        {
            "SampleID": labels([f"S{number}" for number in numbers], sample),
            "SampleType": labels(["SAMPLE" if (number + 1) % 50 else "PLATE_CONTROL" for number in numbers], sample),
            "PlateID": labels([f"plate {number // 88}" for number in numbers], sample),
            "OlinkID": labels([f"OID{40000 + number}" for number in range(ASSAYS)], assay),
            "UniProt": labels([f"Q{number:05d}" for number in range(ASSAYS)], assay),
            "Assay": labels([f"GENE{number}" for number in range(ASSAYS)], assay),
            "AssayType": labels(["assay"], assay * 0),
            "Panel": labels(["Explore_HT"], assay * 0),
            "Count": rng.integers(10, 10_000, len(assay)),
            "ExtNPX": rng.normal(size=len(assay)).round(4),
            "NPX": rng.normal(size=len(assay)).round(4),
            "AssayQC": labels(["PASS", "WARN"], (assay % 97 == 0).astype(int)),
            "SampleQC": labels(["PASS"], assay * 0),
        }
    )


def write_olink(folder: Path, rows: int, suffix: str) -> None:
    rng, samples = np.random.default_rng(0), rows // ASSAYS
    open_writer = parquet.ParquetWriter if suffix == "parquet" else csv.CSVWriter
    with open_writer(folder / f"npx.{suffix}", olink_batch(0, rng).schema) as writer:
        for first in range(0, samples, SAMPLES_IN_BATCH):
            writer.write_table(olink_batch(first, rng))
    visits = simulate_cohort(samples // VISITS_EACH, analytes=0, visits=VISITS_EACH).cohort.visit_table()
    visits.to_csv(folder / "visits.csv", index=False)
    sheet = visits[["patient_id", "visit_month"]].assign(sample=[f"S{number}" for number in visits.index])
    sheet.to_csv(folder / "samples.csv", index=False)


def write_visits(folder: Path, patients: int) -> None:
    simulate_cohort(patients, analytes=0, visits=10).cohort.visit_table().to_csv(folder / "visits.csv", index=False)


def run(*arguments: object) -> str:
    """Writing has a process of its own too, because a child inherits its parent's record of peak memory."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def measure(label: str, kind: str, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("--write", kind, size, folder)
        start = time.perf_counter()
        report = run("--read", folder)
        print(f"{label}: {time.perf_counter() - start:.1f} s, {report}", flush=True)


def report_read(folder: Path) -> None:
    cohort = read_cohort(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{time.process_time():.1f} s of CPU, {peak / 1e9:.2f} GB at the peak. {cohort}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="of the Olink export, in whole millions")
    parser.add_argument("--patients", type=int, default=100_000, help="of the table of visits")
    parser.add_argument("--csv", action="store_true", help="also time the export as CSV, which takes 2 GB of disk")
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.read:
        report_read(args.read)
    elif args.write:
        kind, size, folder = args.write[0], int(args.write[1]), Path(args.write[2])
        write_visits(folder, size) if kind == "visits" else write_olink(folder, size, kind)
    else:
        measure(f"{10 * args.patients:,} visits, CSV", "visits", args.patients)
        if args.csv:
            measure(f"{args.rows:,} Olink rows, CSV", "csv", args.rows)
        measure(f"{args.rows:,} Olink rows, Parquet", "parquet", args.rows)


if __name__ == "__main__":
    main()
