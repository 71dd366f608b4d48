"""Each study has its `options`, its computation in `study`, its `page` and its public function in `report`."""
