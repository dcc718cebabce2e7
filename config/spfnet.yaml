# Every parameter at its default. Copy this, and launch with params_file:=COPY.
/**:
  ros__parameters:
    # Weight file, which also chooses the model. Empty takes the shipped one for real sensors, and
    # bicubic the one for the paper's protocol.
    weights: ""
    # For SPFNet's own weights: an ONNX file that predicts surface normals.
    normal_model: ""
    # For SPFNet's own weights: SAM, as a name on the Hugging Face hub or a folder.
    semantic_model: "facebook/sam-vit-base"
    # auto, cpu, cuda or cuda:N. auto takes CUDA where there is one.
    device: "auto"
    # What runs the network. auto takes the fastest that is installed. (auto, torch, openvino,
    # onnxruntime, tensorrt)
    engine: "auto"
    # auto lets convolutions run in 16 or 8 bits if that is faster. Depth stays float32. (auto,
    # full)
    precision: "auto"
    # On a CPU, let engine auto take a library that compiles the network, not torch.
    compiled_kernels: true
    # On CUDA, merge the network's operations with torch.compile, which takes minutes.
    fuse_on_gpu: false
    # CPU threads for a frame. 0 takes one for each core. (from 0 to 256)
    threads: 0
    # Wider colour images are reduced to this many pixels. (from 16 to 8192)
    max_width: 1280
    # Keep only trusted depth within range. False gives the network's dense answer.
    filter: true
    # Nearer things are marked as too near, in metres. (from 0)
    min_range: 0.1
    # Farther things are marked as too far, in metres. (above 0)
    max_range: 30.0
    # A pixel is published if the network is at least this sure of it, to within 2 %. (from 0 to 1)
    min_confidence: 0.55
    # Holes up to this many sensor pixels, and as many degrees, wide may be filled. (from 0 to 16)
    max_hole: 3
    # Give each unknown pixel of the depth image its dense answer. Not safe to map.
    complete: false
    # For SPFNet's and DORNet's own weights: the two depths in metres that they read as 0 and 1.
    # Empty goes by the weight file.
    network_range: ""
    # Whether depth is already in the colour view. auto goes by the frame ids. (auto, true, false)
    registered: "auto"
    # Which images are already undistorted, whatever their CameraInfo says. (auto, true, false,
    # color, depth)
    rectified: "auto"
    # Measure how the depth lies against the colour image, and correct up to about 1.5 degrees. It
    # needs a camera's frames in order, so a Pipeline alone ignores it.
    refine_calibration: true
    # Steady the depth with earlier frames. No output waits for them. A Pipeline alone ignores it,
    # and so do the costmap's clouds.
    temporal: true
    # Largest gap between the stamps of a pair, in seconds. (from 0 to 1)
    sync_tolerance: 0.02
    # x y z qx qy qz qw, in metres: takes a point from the depth optical frame into the colour one.
    # Overrides TF.
    depth_to_color: ""
    # The colour camera's lens, in place of its CameraInfo: a YAML file from camera_calibration or
    # `ros2 topic echo`, or its contents in braces.
    color_info: ""
    # The depth camera's lens, in place of its CameraInfo: a YAML file from camera_calibration or
    # `ros2 topic echo`, or its contents in braces.
    depth_info: ""
    # The colour camera's optical frame. Empty goes by the images' frame id.
    color_frame: ""
    # The depth camera's optical frame. Empty goes by the images' frame id.
    depth_frame: ""
    # Refuse a field of view or a principal point that no real camera has.
    check_intrinsics: true
    # How colour and depth are paired. approximate and exact use message_filters. (nearest,
    # approximate, exact)
    sync: "nearest"
    # Seconds to add to the colour stamps before pairing. `spfnet calibrate` measures it. (from -10
    # to 10)
    color_time_offset: 0.0
    # Metres per step of the input depth. 0 takes integers as millimetres, and floats as metres.
    # (from 0 to 1)
    depth_unit: 0.0
    # Metres to add to each reading of the input depth, after its unit. (from -10 to 100)
    depth_offset: 0.0
    # Whether the input is distance along each ray, not depth along the optical axis. auto takes
    # depth, and refuses a topic that is named as distance. (auto, true, false)
    radial: "auto"
    # D leads from pixels to rays, as ifm's driver fills it, and not the reverse.
    inverse_distortion: false
    # The longest gap in the output that missing colour may cause, in seconds. 0 drops every frame
    # that has no usable colour. (from 0 to 60)
    color_timeout: 0.5
    # Give ~/points the image's rows and columns, with NaN where depth is unknown.
    organized_points: false
    # Configure and activate at once. False waits for a lifecycle manager.
    autostart: true
    # Output depth: metres as REP 117 has them, or millimetres with 0 for no depth. (32FC1, 16UC1)
    depth_encoding: "32FC1"
