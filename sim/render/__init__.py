"""The renderer: rasterise, shade, bake and paint."""
