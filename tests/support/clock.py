"""A clock that moves only when told."""


class FakeClock:
    def __init__(self):
        self.now = 1000.0
        self.offset = 1_700_000_000.0  # change this to make the wall clock jump

    def monotonic(self):
        return self.now

    def time(self):
        return self.now + self.offset

    def advance(self, seconds):
        self.now += seconds
