queries: 32
patch_points: 8
width: 32
heads: 2
encoder_depth: 1
decoder_depth: 2
code_width: 64
