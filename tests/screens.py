"""Draws a scanner's whole screen: a banner, settings, a scan, labels, calipers and read-outs."""

import numpy as np
from PIL import Image, ImageDraw


class Screen:
    """Places are fractions of the screen. The scan spans 0.2 to 0.85 of it, both ways."""

    def __init__(self, size=(512, 384), rng=None, ink="yellow", settings=True):
        self.rng = rng or np.random.default_rng(0)
        self.ink, (self.width, self.height) = ink, size
        self.image = Image.new("RGB", size)
        self.pen = ImageDraw.Draw(self.image)
        self._readouts = 0
        scan = round(0.65 * self.width), round(0.65 * self.height)
        speckle = self.rng.rayleigh(20, (scan[1] // 2, scan[0] // 6)) + 45
        tissue = Image.fromarray(speckle.clip(0, 255).astype(np.uint8))
        self.image.paste(tissue.resize(scan, Image.Resampling.BICUBIC), self._at(0.2, 0.2))
        if settings:
            for row, words in enumerate(("L12-5", "FR 31Hz", "D 4.0cm", "SV 2.0mm", "4.5 cm/s")):
                self.write(words, 0.01, 0.2 + 0.06 * row, "white")
            self.write("3.5cm", 0.87, 0.8, "white")

    def write(self, words, x, y, ink=None):
        size = max(13, self.height // 42)
        self.pen.text(self._at(x, y), words, ink or self.ink, font_size=size)

    def banner(self, name):
        self.write(f"{name}    ID 000123    03/14/2026 10:30", 0.22, 0.02, "white")

    def label(self, words, x=0.25):
        self.write(words, x, 0.76)

    def lesion(self, x=0.5, width=0.2):
        """Draws a dark oval, and returns its box."""
        left, top = self._at(x - width / 2, 0.35)
        right = left + round(width * self.width)
        bottom = top + round((right - left) * self.rng.uniform(0.45, 0.7))
        self.pen.ellipse((left, top, right, bottom), (18, 18, 18))
        return left, top, right, bottom

    def calipers(self, box):
        left, top, right, bottom = box
        across, down = (left + right) // 2, (top + bottom) // 2
        arm, stroke = max(4, self.height // 110), 1 + self.height // 700
        for x, y in ((left, down), (right, down), (across, top), (across, bottom)):
            self.pen.line((x - arm, y, x + arm, y), self.ink, stroke)
            self.pen.line((x, y - arm, x, y + arm), self.ink, stroke)

    def readout(self, words):
        self.write(words, 0.01, 0.7 + 0.06 * self._readouts, "white")
        self._readouts += 1

    def measure(self, box, form="D={mm:.1f} mm", screen_mm=51.2):
        """Draws calipers and their read-outs, and returns the size that these give."""
        self.calipers(box)
        size = tuple(round((box[i + 2] - box[i]) * screen_mm / self.width, 1) for i in (0, 1))
        for number, mm in enumerate(size, 1):
            self.readout(form.format(n=number, mm=mm, cm=mm / 10))
        return size

    def _at(self, x, y):
        return round(x * self.width), round(y * self.height)
