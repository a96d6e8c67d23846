"""One evaluation from plan to verdict, as kept in the store."""
