format: 1
description: Score vehicle textures over distance, light, weather, blur, occlusion and compression.

detector: {weights: facebook/detr-resnet-50, size: 320}
camera: {width_px: 320, height_px: 320, fov_deg: 50}
views: {layout: orbit, distance_m: [6, 25]}
weather: {hour: [5.5, 18.5], cloudiness: [0, 1], visibility_m: [40, 800], wetness: [0, 1]}
evaluate:
  views: 400
  sweep_views: 40
  blur_px: [0, 1, 2, 3, 5, 7, 10, 15]
  motion_blur_px: [0, 5, 10, 20]
  occlusion: [0, 0.1, 0.25, 0.5]
  jpeg_quality: [10, 25, 50, 95]
