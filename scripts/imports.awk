# For check-layers. Given a crate's source files, from its src/, it follows each `crate::` and
# `super::` path. Where the importing and the imported module part ways, it prints those two.

function module_of(file) {
    sub(/(^|\/)(mod|lib|main)\.rs$|\.rs$/, "", file)
    return file
}

function report(target,    from, to, depth, folder) {
    split(module, from, "/")
    split(target, to, "/")
    for (depth = 1; (depth in from) && (depth in to); depth++) {
        if (from[depth] != to[depth]) {
            if ((folder to[depth]) in is_module) print folder from[depth], folder to[depth]
            return
        }
        folder = folder from[depth] "/"
    }
}

# `path` is like super::a::b or crate::a::{b, c::d}.
function follow(path,    base, count, names, i) {
    base = path ~ /^crate/ ? "" : module "/"
    sub(/^crate::/, "", path)
    while (sub(/^super::/, "", path)) sub(/[^\/]*\/$/, "", base)
    gsub(/::/, "/", path)
    gsub(/[ }]/, "", path)
    count = split(path, names, /[{,]/)
    if (count == 1) report(base names[1])
    for (i = 2; i <= count; i++) report(base names[1] names[i])
}

BEGIN { for (i = 1; i < ARGC; i++) is_module[module_of(ARGV[i])] }
FNR == 1 { module = module_of(FILENAME); is_inline = 0 }

# In a module within a file, such as its tests, `super` is that file.
/^(pub[^ ]* )?mod [a-z_]+ [{]/ { is_inline = 1 }
/^}/ { is_inline = 0 }
is_inline || /^ *\/\// { next }

{
    line = $0
    while (line ~ /^(pub[^ ]* )?use [^;]*$/ && (getline more) > 0) line = line more
    while (match(line, /(crate|super)(::[a-z_0-9]+)*::([{][^}]*|[a-z_0-9]+)/)) {
        path = substr(line, RSTART, RLENGTH)
        line = substr(line, RSTART + RLENGTH)
        follow(path)
    }
}
