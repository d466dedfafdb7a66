"""The tuned numbers of slap segmentation. A cell is 8 pixels at about 250 dpi, or 0.8 mm.

Contrast is the mean amplitude of the fine detail in a cell, in grey levels.
"""

# Plainly one print, which skips the rest. About 1 in 100 live single fingers is not.
PLAIN_SHARE, PLAIN_CONTRAST = 0.15, 2  # of the frame's highest contrast, and grey levels, from which texture counts
PLAIN_EXCESS = 13.2  # cells at the highest contrast by which the ellipse of the same moments exceeds it, at most
PLAIN_WIDTH, PLAIN_AREA = 29, 800  # cells, at most
HAZE, HAZE_CAP = 2.45, 3  # grey levels of contrast on the bare platen: its mean at most, and what one cell can add
INK, INK_CAP = 4.9, 6  # likewise, of darkness that comes with contrast
BLOT_SHARE = 0.5  # of the frame's highest grey level
HAZE_SIDE, SPOT_SIDE = 11, 7  # cells

# Foreground.
LEAST_CONTRAST = 1.5  # grey levels
NOISE_MARGIN = 2.0  # times the platen's own contrast
LOCAL_SHARE = 0.2  # of the highest contrast within 3 cells
STEP = 30  # grey levels between neighbouring cells, beyond what their contrast explains
STAIN_SHARE = 0.75  # of the platen's grey level

# Cutting and joining. Notches are what the convex hull of two parts adds to their own hulls.
NOTCH_AREA = 8  # cells, which a rough outline makes by itself
NOTCH_SHARE = 0.1  # of the smaller part's area
WIDEST_CREASE = 5  # cells
TOUCHING = 1.5  # cells between two outlines
USUAL_WIDTH, FLAT_WIDTH, FLAT_LENGTH, ROLLED_LENGTH = 22, 30, 43, 54  # cells that a print has at most
FLAT_ASPECT, ROLLED_ASPECT = 1.2, 1.5  # its width over its length, at most

# Prints and dirt.
PIECE_AREA, STUB_AREA, TIP_AREA = 16, 50, 100  # cells; the first is 10 mm², or about two minutiae
PIECE_WIDTH, TIP_WIDTH = 4, 9  # cells
COMPACT = 0.88  # share of its convex hull that a fingertip fills, at least
SLENDER = 2.4  # a fingertip's length over its width, at most
SENSOR_NOISE = 4  # grey levels of contrast, at most
RESIDUE_SHARE, LATENT_SHARE = 0.14, 0.09  # of the frame's highest contrast at most, without ridges and with them
RESIDUE_DARKNESS, RESIDUE_INK = 8, 480  # grey levels below the platen at most: their mean, and their sum over its cells
INK_COVER = 0.36  # share of its bounds that handwriting covers, at most
INK_IN_STROKES = 0.85  # share of that ink in strokes of a cell or more, at least
INK_COARSENESS = (2.6, 6)  # its grey levels' standard deviation over its contrast

# The hand.
HAND, MOST_FINGERS, MOST_REGIONS = 4, 16, 64  # counts
UPRIGHT_PRIOR = 0.2  # elongation (0 for a disc, 1 for a line) that is added to each print, upright
ALIGNED = 0.6  # finger widths between the axes of two phalanges, at most
LONGEST_JOINT = 15  # cells between two phalanges
STUB_SHARE = 0.7  # of its fingertip's contrast, at most
STRAIGHT, STUB_STRAIGHT = 0.4, 0.25  # coherence of a phalanx's ridges across the finger, at least
PHALANX_SHARE = 0.3  # of a fingertip's summed contrast, below which a print in line with it is no tip
