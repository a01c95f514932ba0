//! The code that each pass gives for a small kernel. That passes keep a kernel's meaning is the property test's job.

mod barriers;
mod gpu;
mod meaning;
mod optimize;

use okl_codegen::{Input, NoFiles, Request, Target, translate};

/// The code for a kernel whose one block has this body.
#[track_caller]
fn code(target: Target, optimize: bool, body: &str) -> String {
    let text = format!(
        "@kernel void k(int n, @restrict const int *ids, @restrict const float *x, @restrict float *y, float *p, float *q) {{
           for (int g = 0; g < n; ++g; @outer) {{ {} }}
         }}",
        body.replace("LANES", "for (int t = 0; t < 64; ++t; @inner)")
    );
    translated(target, optimize, &text)
}

/// The code for a whole file.
#[track_caller]
fn translated(target: Target, optimize: bool, text: &str) -> String {
    let mut request = Request::new(Input::new("k.okl", text), target);
    (request.optimize, request.line_directives) = (optimize, false);
    translate(&request, &NoFiles).unwrap_or_else(|refusal| panic!("{refusal}")).source
}
