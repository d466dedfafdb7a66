"""Frames of other sizes, made from single captures: slaps pasted together, and small readers' pieces."""

import cv2
import numpy as np

from fpad_sdk.capture.finger import find_finger


def ground_of(pixels):
    """The grey level of a capture's platen."""
    return int(np.quantile(cv2.blur(pixels, (15, 15)), 0.95))


def trimmed(pixels):
    """The capture without its blank margins."""
    x, y, width, height = cv2.boundingRect(cv2.medianBlur((pixels < 0.9 * ground_of(pixels)).view(np.uint8), 5))
    return pixels[y : y + height, x : x + width] if width else pixels


def paste(prints, *, gap=40, drops=None, ground=255, shape=None, degrees=0, columns=None):
    """A frame with the prints side by side, and the centre of each in it.

    `gap` may be negative. `drops` lowers each print, as fingers differ in length. `columns` starts further rows.
    """
    columns, drops = columns or len(prints), drops or [0] * len(prints)
    corners, pitch = [], max(one.shape[0] for one in prints) + gap
    for index in range(len(prints)):
        row, column = divmod(index, columns)
        left = sum(one.shape[1] + gap for one in prints[index - column : index])
        corners.append((left, row * pitch + drops[index]))
    sizes = np.array([one.shape[::-1] for one in prints])
    extent = (corners + sizes).max(axis=0)
    cos, sin = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
    size = np.maximum(extent, np.ceil(extent * cos + extent[::-1] * sin)).astype(int)
    size = np.maximum(size, shape[::-1]) if shape else size
    corners = corners + (size - extent) // 2
    frame = np.full(size[::-1], 255, np.uint8)
    covered = np.zeros(frame.shape, bool)
    for one, (x, y), (width, height) in zip(prints, corners, sizes, strict=True):
        place = np.s_[y : y + height, x : x + width]
        frame[place], covered[place] = np.minimum(frame[place], one), True
    frame[~covered] = ground
    turn = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, 1)
    if degrees:
        frame = cv2.warpAffine(frame, turn, size.tolist(), flags=cv2.INTER_CUBIC, borderValue=ground)
    return frame, (corners + sizes / 2) @ turn[:, :2].T + turn[:, 2]


def faded(pixels, gain, ground):
    """The capture with a share of its contrast against the platen, on a platen of the level `ground`."""
    return (ground - gain * (ground_of(pixels) - pixels.astype(np.float32))).round().clip(0, 255).astype(np.uint8)


def beside(capture, other, gap, degrees, ground):
    """The capture's platen, widened if need be, with `other` laid `gap` pixels from its print in some direction."""
    finger = find_finger(capture)
    cells = (np.argwhere(finger.mask) + 0.5) * finger.cell
    size, step = np.array(other.shape), np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    centre = cells.mean(axis=0)
    while np.linalg.norm(np.maximum(abs(cells - centre) - (size + finger.cell) / 2, 0), axis=1).min() <= gap:
        centre += 4 * step
    corner = (centre - size / 2).astype(int)
    margins = np.maximum([-corner, corner + size - capture.pixels.shape], 0).T
    frame = np.pad(capture.pixels, margins, constant_values=ground)
    top, left = np.maximum(corner, 0)
    place = frame[top : top + size[0], left : left + size[1]]
    place[:] = np.minimum(place * (other / ground), 255).round()
    return frame


def piece_of(capture, width, height, rng):
    """What a small reader would see of a capture: a piece near the middle of the print."""
    finger = find_finger(capture)
    cells = np.argwhere(finger.mask) if finger.mask.any() else np.array([finger.mask.shape]) / 2
    middle = (cells.mean(axis=0) + 0.5 + rng.uniform(-0.5, 0.5, 2) * cells.std(axis=0)) * finger.cell
    size = np.array([height, width])
    top, left = np.clip(middle - size / 2, 0, capture.pixels.shape - size).astype(int)
    return capture.pixels[top : top + height, left : left + width].copy()
