"""Write-once, versioned records in a local folder or on S3."""
