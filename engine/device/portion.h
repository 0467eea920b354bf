/* The part of a long kernel that one launch does. It compiles as C too. */
#pragma once

struct portion {
    unsigned first_block;
    unsigned blocks;

    /* Blocks that are long themselves take only these turns of one pass's loop. */
    unsigned long long first_turn;
    unsigned long long end_turn;
    unsigned pass;
    unsigned pauses; /* The next portion has the same blocks. */
};
