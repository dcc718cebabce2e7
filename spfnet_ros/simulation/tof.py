"""A time-of-flight sensor that shares the colour camera's view."""

from dataclasses import dataclass

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Depth, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import smooth_noise
from spfnet_ros.simulation.resampling import resize_nearest

_EDGE_SPREAD = 0.03  # deviation within a pixel, as a share of range, that makes it an edge pixel
_LEAST_JUMP = 0.1  # in the log of the return, between neighbours, that can cause a glint


@dataclass(frozen=True)
class TofSensor:
    noise: float = 0.006  # deviation as a share of range, for a typical pixel
    dropouts: float = 0.03  # share of pixels with no reading
    edge_dropouts: float = 4.0  # how many times likelier an edge pixel is to drop out
    falloff: float = 2.0  # the return weakens with range to this power
    blur: float = 0.0  # deviation of the lens blur, in sensor pixels
    saturation: float = 0.0  # share of pixels lost to too much light
    multipath: float = 0.0  # deviation of a smooth bias, as a share of range
    mixes: bool = True  # False reads one surface in each pixel, as a phone's processed depth does
    smoothing: float = 0.0  # deviation of a blur on the noise, in sensor pixels
    overshoot: float = 0.0  # deviation of an edge pixel's error, in deviations of depth within it
    edge_band: float = 0.0  # share of the outlines along which the sensor drops every reading
    band_width: int = 1  # sensor pixels
    fraying: float = 0.0  # sensor pixels: the chance of a dropout fades over this from an outline
    glints: float = 0.0  # deviation, as a share of range, of readings where the return jumps
    ringing: float = 0.0  # error in log range where a pixel's return is as uneven as can be
    halo: float = 0.0  # the same, where a pixel's neighbours return twice as much as it does

    def measure(self, scene: Scene, size: Size, random: np.random.Generator) -> Depth:
        known = np.isfinite(scene.depth)
        depth = np.where(known, scene.depth, np.float32(1))
        reflectance = 0.2 + cv2.cvtColor(scene.color, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
        returns = known * reflectance / depth**self.falloff

        # Each surface in a pixel pulls the reading by the light it returns: a mixed pixel.
        signal = np.maximum(self._gather(returns, size), 1e-9)
        reading = np.maximum(self._gather(returns * depth, size) / signal, 1e-3)
        variance = self._gather(returns * depth**2, size) / signal - reading**2
        is_edge = variance > (_EDGE_SPREAD * reading) ** 2
        if not self.mixes:
            centres = resize_nearest(np.where(known, depth, np.float32(np.nan)), size)
            reading = np.where(is_edge & ~np.isnan(centres), centres, reading)

        seen = self._gather(known.astype(np.float32), size) >= 0.5
        if not seen.any():
            return np.full_like(reading, np.nan)
        weakness = np.clip(np.sqrt(np.median(signal[seen]) / signal), 0.5, 2.0)
        noise: Array = random.standard_normal(reading.shape)
        if self.smoothing:
            noise = cv2.GaussianBlur(noise, (0, 0), self.smoothing)
        reading *= 1 + self.noise * weakness * noise
        risk = weakness**2 * np.where(is_edge, self.edge_dropouts, 1.0)
        dropped = random.random(reading.shape) < self.dropouts * risk / risk[seen].mean()
        if self.multipath:  # its mean is left out, as a sensor's calibration removes that
            reading *= 1 + self.multipath * smooth_noise(size, 3, random)
        if self.saturation:  # gloss makes the glare patchy
            glare = signal * np.exp(smooth_noise(size, 8, random))
            dropped |= glare > np.quantile(glare[seen], 1 - self.saturation)
        if self.overshoot:
            spread = np.sqrt(np.maximum(variance, 0)) / reading
            error = self.overshoot * spread * random.standard_normal(reading.shape)
            reading *= np.exp(np.clip(error, -0.5, 0.5) * is_edge)
        if self.edge_band:
            band = cv2.dilate(is_edge.view(np.uint8), np.ones((self.band_width,) * 2, np.uint8))
            patches = smooth_noise(size, 8, random)
            dropped |= (band > 0) & (patches <= np.quantile(patches, self.edge_band))
        if self.fraying:
            inside = (seen & ~is_edge).view(np.uint8)
            distance = cv2.distanceTransform(inside, cv2.DIST_L2, 3).clip(max=max(size))
            chance = np.exp(-distance / self.fraying) * (0.7 + 0.4 * smooth_noise(size, 8, random))
            dropped |= random.random(reading.shape) < chance
        if self.glints:
            jump = cv2.morphologyEx(np.log(signal), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
            is_hit = random.random(reading.shape) < np.minimum(jump - _LEAST_JUMP, 0.7)
            reading *= np.exp(self.glints * random.standard_normal(reading.shape) * is_hit)
        if self.ringing:
            weighted = returns * _tap_pattern(size_of(depth), size, random)
            imbalance = cv2.resize(weighted, size, interpolation=cv2.INTER_AREA)
            reading *= np.exp(np.clip(self.ringing * imbalance / signal, -0.3, 0.3))
        if self.halo:  # too far on an edge's dark side, and a little too near on its bright side
            surplus = cv2.GaussianBlur(signal, (3, 3), 0) / signal - 1
            patches = 1 + smooth_noise(size, max(2, max(size) // 5), random)
            reading *= np.exp(np.clip(self.halo * patches * surplus, -0.3, 0.3))
        reading[dropped | ~seen] = np.nan
        return reading

    def _gather(self, image: Array, size: Size) -> Array:
        if self.blur > 0:
            image = cv2.GaussianBlur(image, (0, 0), self.blur * image.shape[1] / size[0])
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _tap_pattern(full: Size, sensor: Size, random: np.random.Generator) -> Array:
    """How much each point of a sensor pixel favours one phase sample, with a mean of zero.

    If the samples are taken in different parts of a pixel, an edge in brightness reads as a change
    of range. That gives what the ESPROS captures show: one stripe along a level edge, and beats
    along a slanted one.
    """
    across, down = (
        np.sin(2 * np.pi * ((np.arange(fine) + 0.5) * coarse / fine + random.random()))
        for fine, coarse in zip(full, sensor, strict=True)
    )
    pattern = (across + down[:, None]).astype(np.float32)
    left_over = cv2.resize(pattern, sensor, interpolation=cv2.INTER_AREA)
    return pattern - cv2.resize(left_over, full, interpolation=cv2.INTER_NEAREST_EXACT)
