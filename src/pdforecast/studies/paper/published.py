"""The figures that the paper reports."""

import numpy as np
import pandas as pd

from pdforecast.data.scales import PARTS
from pdforecast.studies.metrics import AVERAGE

KAN, LSTM = "paper-kan", "paper-lstm"

MISSING_SHARE, SKEWED_SHARE = 0.089, 0.2058  # section 3.2
CORRELATION = 0.66  # of parts I and II, section 3.3.1
PATIENTS = 248

# Tables 2 and 3.
LAYERS = {
    LSTM: (
        ("3 bidirectional LSTM layers, 27 to 2 × 64", 246_272),
        ("Attention, 128 to 128 to 1", 16_641),
        ("Dense, 128 to 64, gated to 32", 8_256),
        ("Batch normalisation, 32", 64),
        ("Dense, 32 to 16", 528),
        ("Batch normalisation, 16", 32),
        ("Dense, 16 to 4", 68),
    ),
    KAN: (
        ("Splines, 27 to 45", 20_655),
        ("Splines, 45 to 91", 69_615),
        ("Splines, 91 to 183", 283_101),
        ("Linear, 183 to 4", 736),
    ),
}
SECONDS = {LSTM: 501, KAN: 1208}  # Table 6

# Tables 4 to 7. The LSTM's average SMAPE is 94.77 in Table 4, and 94.76 in Tables 6 and 7.
METRICS = pd.DataFrame(
    [
        (LSTM, PARTS[0], 61.18, 19.58, 4.424),
        (LSTM, PARTS[1], 84.78, 26.14, 5.112),
        (LSTM, PARTS[2], 75.68, 112.19, 10.592),
        (LSTM, PARTS[3], 157.43, 9.47, 3.077),
        (LSTM, AVERAGE, 94.76, 41.85, 5.801),
        (KAN, PARTS[0], 50.64, 14.48, 3.805),
        (KAN, PARTS[1], 78.75, 22.88, 4.783),
        (KAN, PARTS[2], 69.49, 84.07, 9.168),
        (KAN, PARTS[3], 172.44, 7.34, 2.709),
        (KAN, AVERAGE, 92.83, 32.19, 5.116),
        ("rnn", AVERAGE, np.nan, np.nan, 6.01),
        ("forest", AVERAGE, 89.44, 83.15, np.nan),
    ],
    columns=["model", "outcome", "published_smape", "published_mse", "published_rmse"],
)
DENSE_LSTM_RMSE = 6.22  # Table 7's LSTM from another study, which has no counterpart here
