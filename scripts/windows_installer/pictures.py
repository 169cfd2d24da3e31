"""Run by the tools' Python, which has Pillow: makes Windows' icon and the installer's side picture from icon.png."""

from PIL import Image

icon = Image.open("icon.png")
icon.save("onnxscope.ico", sizes=[(size, size) for size in (16, 20, 24, 32, 40, 48, 64, 256)])

# Twice the size at which it is shown on a plain screen, in the colour of the icon's own ground.
side = Image.new("RGB", (328, 628), icon.convert("RGB").getpixel((icon.width // 8, icon.height // 4)))
small = icon.resize((256, 256), Image.Resampling.LANCZOS)
side.paste(small, (36, 120), small)
side.save("side.bmp")
