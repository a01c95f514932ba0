//! The standard headers, which the run-time compilers lack although nvcc's and hipcc's users have them.

use std::path::PathBuf;

/// What nvcc and hipcc include before a native source, as far as kernels lean on it.
pub(super) const PRELUDE: &str = "#include <cmath>\n#include <climits>\n";

/// Each text, with the names under which it is included.
const HEADERS: &[(&[&str], &str)] = &[
    (&["algorithm", "utility"], include_str!("headers/algorithm")),
    (&["cassert", "assert.h"], include_str!("headers/assert.h")),
    (&["cfloat", "float.h"], include_str!("headers/float.h")),
    (&["limits"], include_str!("headers/limits")),
    (&["climits", "limits.h"], include_str!("headers/limits.h")),
    (&["cmath", "math.h"], include_str!("headers/math.h")),
    (&["cstddef", "stddef.h"], include_str!("headers/stddef.h")),
    (&["cstdint", "stdint.h"], include_str!("headers/stdint.h")),
    (&["cstdlib", "stdlib.h", "cstdio", "stdio.h", "cstring", "string.h"], include_str!("headers/stdlib.h")),
    // The compilers have the rest of these built in.
    (&["cuda_runtime.h", "cuda.h", "hip/hip_runtime.h"], "#include <cstdlib>\n"),
];

/// The name and text of each header. A header's other names, such as `math.h`, give way to the user's own files in
/// `folders`.
pub(super) fn standard(folders: &[PathBuf]) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for &(names, text) in HEADERS {
        let main_name = names[0];
        headers.push((main_name.into(), text.into()));
        for &name in &names[1..] {
            let is_the_users = !name.contains('/') && folders.iter().any(|folder| folder.join(name).is_file());
            if !is_the_users {
                headers.push((name.into(), format!("#include <{main_name}>\n")));
            }
        }
    }
    headers
}
