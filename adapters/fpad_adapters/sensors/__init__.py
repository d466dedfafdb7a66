"""The built-in readers. Listing a reader doesn't claim that it was tested."""

from attrs import evolve

from fpad_adapters.sensors.libfprint import LIBFPRINT
from fpad_sdk.hookspecs import hookimpl
from fpad_sdk.sensor import Sensor

# Id, dpi, name, technology, width and height.
_READERS = (
    ("biometrika-fx2000", 569, "Biometrika FX2000", "optical", 312, 372),
    ("biometrika-hiscan-pro", 1000, "Biometrika HiScan-PRO", "optical", 1000, 1000),
    # Often listed as 640 x 480, but real files have this size.
    ("crossmatch-lscan-guardian", 500, "CrossMatch L Scan Guardian", "optical", 800, 750),
    ("crossmatch-guardian200", 500, "CrossMatch Guardian 200", "optical", 750, 800),
    ("dermalog-lf10", 500, "Dermalog LF10", "optical", 500, 500),
    ("digitalpersona-uareu5160", 500, "Digital Persona U.are.U 5160", "optical", 252, 324),
    ("greenbit-dactyscan26", 500, "Green Bit DactyScan26", "optical", 500, 500),
    # 500 dpi by the LivDet organisers' 2021 sheet; one paper says 569.
    ("greenbit-dactyscan84c", 500, "Green Bit DactyScan84C", "optical", 500, 500),
    ("italdata-et10", 500, "Italdata ET10", "optical", 640, 480),
    ("lumidigm-venus302", 500, "Lumidigm Venus 302", "multispectral", 400, 272),
    ("mantra-mfs100", 500, "Mantra MFS100", "optical", 316, 354),
    # A swipe's height varies, so a raw frame's length gives it.
    ("orcanthus-certis2", 500, "Orcanthus Certis2 Image", "thermal", 300, None),
    ("secugen-hamster-pro20", 500, "SecuGen Hamster Pro 20", "optical", 300, 400),
)
# The serial-port modules send two pixels a byte. Their resolution is approximate.
_SERIAL_MODULE = Sensor("serial", 500, technology="optical", width=256, height=288, bits=4, packing="msb-first")


@hookimpl
def fpad_sensors() -> list[Sensor]:
    return [
        *(
            Sensor(key, dpi, name=name, technology=technology, width=width, height=height)
            for key, dpi, name, technology, width, height in _READERS
        ),
        *(evolve(_SERIAL_MODULE, id=model.lower(), name=f"{model} module") for model in ("ZFM-20", "R307", "AS608")),
        Sensor("generic-500dpi", 500, name="Any 500 dpi reader"),
        Sensor("virtual", 500, name="Virtual reader (simulated captures)", technology="simulated", simulated=True),
        LIBFPRINT,
    ]
