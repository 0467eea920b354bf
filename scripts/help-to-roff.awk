# Turns the text of --help into sections of a manual page, or into one section if `command` is set.
# help2man would run the lines of an example together.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/~/, "\\(ti", text)
    return "\\&" text
}

# A block is "usage", "prose", "table", "literal", or "" for none.
function enter(next_block) {
    if (next_block == block)
        return
    if (block == "literal")
        print ".EE\n.RE"
    if (block == "usage" && !command)
        print ".SH DESCRIPTION"
    else if (!is_under_heading && (next_block == "prose" || next_block == "literal"))
        print ".PP"
    if (next_block == "literal")
        print ".RS 2\n.EX"
    is_under_heading = 0
    block = next_block
}

function heading(title) {
    enter("")
    print command ? ".SS " title : ".SH " toupper(title)
    is_under_heading = 1
}

{
    indent = match($0, /[^ ]/) - 1
    text = substr($0, indent + 1)
}

sub(/^Usage: /, "", text) {
    print command ? ".SH FUSEWIRE " toupper(command) : ".SH SYNOPSIS"
    block = "usage"
    indent = 1
}

!NF { enter(""); next }

block == "usage" && indent { print ".B " escaped(text) "\n.br"; next }

/^[A-Z][a-z]*:$/ { heading(substr(text, 1, length(text) - 1)); next }

!indent { enter("prose"); print escaped(text); next }

block == "table" && indent >= column { print escaped(text); next }

# A term and its meaning. An option may leave just one space between them.
match(text, /  +/) || (text ~ /^-/ && match(text, / [a-z]/) && RLENGTH--) {
    enter("table")
    column = indent + RSTART + RLENGTH - 1
    print ".TP\n.B " escaped(substr(text, 1, RSTART - 1))
    print escaped(substr(text, RSTART + RLENGTH))
    next
}

{ enter("literal"); print escaped(text) }

END { enter("") }
