"""The states in which a patient may be examined."""

from enum import IntEnum


class Medication(IntEnum):
    UNKNOWN = 0
    ON = 1
    OFF = 2
    UNTREATED = 3
